<Order xmlns="urn:shop:po" id="41"><Item sku="ICE-7"/></Order>
