<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:q="urn:shop:quotes">
  <s:Header>
    <a:Action xmlns:a="http://www.w3.org/2005/08/addressing">urn:shop:quotes/GetQuote</a:Action>
  </s:Header>
  <s:Body>
    <q:GetQuote><q:Sku>BOLT-7</q:Sku></q:GetQuote>
  </s:Body>
</s:Envelope>
