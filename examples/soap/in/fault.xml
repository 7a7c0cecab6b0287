<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">
  <s:Body>
    <s:Fault><faultcode>s:Client</faultcode><faultstring>No such product</faultstring></s:Fault>
  </s:Body>
</s:Envelope>
