<i:Invoice xmlns:i="http://Shop.Invoice">
  <Supplier>Ropeworks</Supplier>
  <Due>2031-04-09</Due>
  <Amount>9200.00</Amount>
</i:Invoice>
