<Transfer xmlns="urn:example:hr">
  <Header>
    <Company/>
    <Purpose>payroll</Purpose>
  </Header>
  <Body/>
</Transfer>
