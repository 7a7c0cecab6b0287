<Payment xmlns="urn:shop:po"><For>41</For><Amount>19.00</Amount></Payment>
