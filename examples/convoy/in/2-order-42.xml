<Order xmlns="urn:shop:po" id="42"><Item sku="TEA-2"/></Order>
