<?xml version="1.0" encoding="UTF-8"?>
<Batch xmlns="urn:shop:po">
  <Header><Company>Example Ltd</Company></Header>
  <Orders>
    <Order total="640"><Customer><State>OR</State><Zip>97201</Zip></Customer><Item sku="ICE-12"/></Order>
    <Order total="15"><Customer><State>NY</State><Zip>10001</Zip></Customer><Item sku="NUT-7"/></Order>
  </Orders>
</Batch>
