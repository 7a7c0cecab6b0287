<Order xmlns="urn:shop:po" id="1001">
  <State>WA</State>
  <Total>120.50</Total>
</Order>
