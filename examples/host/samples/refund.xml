<Refund xmlns="urn:shop:po">
  <For>1001</For>
</Refund>
