<?xml version="1.0" encoding="UTF-8"?>
<Order xmlns="urn:shop:po" total="18400">
  <Customer>
    <State>TX</State>
    <Zip>73301</Zip>
  </Customer>
  <Item sku="CRATE-2"/>
  <Item sku="ICE-40"/>
</Order>
