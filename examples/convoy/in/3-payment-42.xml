<Payment xmlns="urn:shop:po"><For>42</For><Amount>8.50</Amount></Payment>
