<o:Order xmlns:o="http://Shop.Order" id="A-1">
  <ShipTo><City>Bergen</City><Country>NO</Country></ShipTo>
  <Item sku="ROPE-30" quantity="2" />
  <Total>480.00</Total>
</o:Order>
