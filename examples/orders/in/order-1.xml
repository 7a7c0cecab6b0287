<?xml version="1.0" encoding="UTF-8"?>
<Order xmlns="urn:shop:po" total="120.50">
  <Customer>
    <State>WA</State>
    <Zip>98052</Zip>
  </Customer>
  <Item sku="BOLT-7"/>
  <Item sku="NUT-7"/>
</Order>
