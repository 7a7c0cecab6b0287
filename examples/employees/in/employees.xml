<?xml version="1.0" encoding="UTF-8"?>
<Employees xmlns="urn:example:hr">
  <Header>
    <CompanyName>Example Rail &amp; Freight</CompanyName>
    <City>Malmö</City>
  </Header>
  <Records>
    <EmployeeInfo>
      <Id>E-1001</Id>
      <Role>Dispatcher</Role>
      <CompanyName/>
      <City/>
      <FileReceivedLocation/>
    </EmployeeInfo>
    <EmployeeInfo>
      <Id>E-1002</Id>
      <Role>Shunter</Role>
      <CompanyName/>
      <City/>
      <FileReceivedLocation/>
    </EmployeeInfo>
    <EmployeeInfo>
      <Id>E-1003</Id>
      <Role>Signaller</Role>
      <CompanyName/>
      <City/>
      <FileReceivedLocation/>
    </EmployeeInfo>
  </Records>
</Employees>
