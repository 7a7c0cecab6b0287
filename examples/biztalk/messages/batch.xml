<b:OrderBatch xmlns:b="http://Shop.OrderBatch">
  <Channel>Wholesale</Channel>
  <Orders>
    <o:Order xmlns:o="http://Shop.Order" id="B-1">
      <ShipTo><City>Tromsø</City><Country /></ShipTo>
      <Item sku="ROPE-30" quantity="2" />
      <Total>1250.00</Total>
    </o:Order>
    <o:Order xmlns:o="http://Shop.Order" id="B-2">
      <ShipTo><City>Malmö</City><Country>SE</Country></ShipTo>
      <Item sku="ROPE-30" quantity="2" />
      <Total>18400.00</Total>
    </o:Order>
    <o:Order xmlns:o="http://Shop.Order" id="B-3">
      <ShipTo><City>Oslo</City><Country>NO</Country></ShipTo>
      <Item sku="ROPE-30" quantity="2" />
      <Total>on request</Total>
    </o:Order>
  </Orders>
</b:OrderBatch>
