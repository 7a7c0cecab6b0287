<?xml version="1.0" encoding="UTF-8"?>
<i:Invoice xmlns:i="urn:shop:invoice">
  <i:Due>2031-04-30</i:Due>
  <i:Amount currency="USD">310.00</i:Amount>
</i:Invoice>
