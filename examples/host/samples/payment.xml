<Payment xmlns="urn:shop:po">
  <For>1001</For>
  <Amount>120.50</Amount>
</Payment>
