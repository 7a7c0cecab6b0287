<?xml version="1.0" encoding="UTF-8"?>
<i:Invoice xmlns:i="urn:shop:invoice">
  <i:Due>2031-05-15</i:Due>
  <i:Amount currency="EUR">2750.25</i:Amount>
</i:Invoice>
