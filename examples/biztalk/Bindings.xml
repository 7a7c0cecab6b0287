<?xml version="1.0" encoding="utf-8"?>
<BindingInfo Version="3.5.1.0">
  <ModuleRefCollection>
    <ModuleRef Name="Shop">
      <Services>
        <Service Name="Shop.ApproveOrder" State="Started">
          <Ports>
            <Port Name="OrdersIn">
              <ReceivePortRef Name="Inbox" />
            </Port>
          </Ports>
        </Service>
      </Services>
    </ModuleRef>
  </ModuleRefCollection>
  <SendPortCollection>
    <SendPort Name="Domestic" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit" />
      <PrimaryTransport>
        <Address>C:\Shop\Domestic\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;?xml version="1.0" encoding="utf-16"?&gt;
&lt;Filter&gt;
  &lt;Group&gt;
    &lt;Statement Property="Shop.Properties.Country" Operator="0" Value="NO" /&gt;
  &lt;/Group&gt;
&lt;/Filter&gt;</Filter>
    </SendPort>
    <SendPort Name="Export" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit" />
      <PrimaryTransport>
        <Address>C:\Shop\Export\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;?xml version="1.0" encoding="utf-16"?&gt;
&lt;Filter&gt;
  &lt;Group&gt;
    &lt;Statement Property="Shop.Properties.Country" Operator="5" Value="NO" /&gt;
  &lt;/Group&gt;
&lt;/Filter&gt;</Filter>
    </SendPort>
    <SendPort Name="Accounts" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit" />
      <PrimaryTransport>
        <Address>C:\Shop\Accounts\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;?xml version="1.0" encoding="utf-16"?&gt;
&lt;Filter&gt;
  &lt;Group&gt;
    &lt;Statement Property="BTS.MessageType" Operator="0" Value="http://Shop.Invoice#Invoice" /&gt;
  &lt;/Group&gt;
  &lt;Group&gt;
    &lt;Statement Property="Shop.Properties.Channel" Operator="0" Value="Wholesale" /&gt;
  &lt;/Group&gt;
&lt;/Filter&gt;</Filter>
    </SendPort>
    <SendPort Name="Rejects" IsStatic="true" IsTwoWay="false">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.PassThruTransmit" />
      <PrimaryTransport>
        <Address>C:\Shop\Rejects\%MessageID%.xml</Address>
        <TransportType Name="FILE" />
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
      <Filter>&lt;?xml version="1.0" encoding="utf-16"?&gt;
&lt;Filter&gt;
  &lt;Group&gt;
    &lt;Statement Property="ErrorReport.ReceivePortName" Operator="0" Value="Inbox" /&gt;
  &lt;/Group&gt;
&lt;/Filter&gt;</Filter>
    </SendPort>
  </SendPortCollection>
  <ReceivePortCollection>
    <ReceivePort Name="Inbox" IsTwoWay="false">
      <ReceiveLocations>
        <ReceiveLocation Name="Inbox_FILE">
          <Address>C:\Shop\Inbox\*.xml</Address>
          <Primary>true</Primary>
          <ReceiveLocationTransportType Name="FILE" />
          <ReceivePipeline Name="Shop.ReceiveEach" />
          <Enable>true</Enable>
        </ReceiveLocation>
      </ReceiveLocations>
      <RouteFailedMessage>true</RouteFailedMessage>
    </ReceivePort>
  </ReceivePortCollection>
</BindingInfo>
