<?xml version="1.0" encoding="UTF-8"?>
<Order xmlns="urn:shop:po" total="99.95">
  <Customer>
    <State>wa</State>
    <Zip>98101</Zip>
  </Customer>
  <Item sku="BOLT-7"/>
</Order>
