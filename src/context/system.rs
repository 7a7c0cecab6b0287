//! BizTalk's system properties and a few of our own, which every [`Schema`](super::Schema) holds
//! under the same ids.

use super::{Base, Property, PropertyId, Type};

/// Who may give a system property its value.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// The engine, a port or the user's code; never a body.
    Reserved,
    /// A body too.
    Open,
    /// As `Reserved`, and hidden from reports.
    Secret,
}

fn namespace(qualifier: &str) -> String {
    let tail = match qualifier {
        "Sortyard" => return "urn:sortyard:properties".into(),
        "BTS" => "2003/system-properties",
        "FILE" => "2003/file-properties",
        "HTTP" => "2003/http-properties",
        "XMLNORM" => "2003/xmlnorm-properties",
        _ => "2005/error-report",
    };
    format!("http://schemas.microsoft.com/BizTalk/{tail}")
}

macro_rules! system_properties {
    ($($id:ident = $qualifier:ident . $name:ident : $kind:ident $access:ident;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Place { $($id),* }

        $(
            #[doc = concat!("`", stringify!($qualifier), ".", stringify!($name), "`.")]
            pub const $id: PropertyId = PropertyId(Place::$id as u32);
        )*

        const TABLE: &[(&str, &str, Type, Access)] =
            &[$((stringify!($qualifier), stringify!($name), Type::$kind, Access::$access)),*];
    };
}

system_properties! {
    MESSAGE_TYPE = BTS.MessageType: String Reserved;
    RECEIVE_PORT_NAME = BTS.ReceivePortName: String Reserved;
    RECEIVE_PORT_ID = BTS.ReceivePortID: String Reserved;
    RECEIVE_LOCATION_NAME = BTS.ReceiveLocationName: String Reserved;
    INBOUND_TRANSPORT_LOCATION = BTS.InboundTransportLocation: String Reserved;
    INBOUND_TRANSPORT_TYPE = BTS.InboundTransportType: String Reserved;
    INTERCHANGE_ID = BTS.InterchangeID: String Reserved;
    INTERCHANGE_SEQUENCE_NUMBER = BTS.InterchangeSequenceNumber: Int Reserved;
    LAST_INTERCHANGE_MESSAGE = BTS.LastInterchangeMessage: Bool Reserved;
    SP_ID = BTS.SPID: String Reserved;
    SP_NAME = BTS.SPName: String Reserved;
    SP_GROUP_ID = BTS.SPGroupID: String Reserved;
    SP_TRANSPORT_ID = BTS.SPTransportID: String Reserved;
    SP_TRANSPORT_BACKUP_ID = BTS.SPTransportBackupID: String Reserved;
    OUTBOUND_TRANSPORT_LOCATION = BTS.OutboundTransportLocation: String Reserved;
    OUTBOUND_TRANSPORT_TYPE = BTS.OutboundTransportType: String Reserved;
    CORRELATION_TOKEN = BTS.CorrelationToken: String Reserved;
    EPM_RR_CORRELATION_TOKEN = BTS.EpmRRCorrelationToken: String Reserved;
    ROUTE_DIRECT_TO_TP = BTS.RouteDirectToTP: Bool Reserved;
    ACK_TYPE = BTS.AckType: String Reserved;
    ACK_ID = BTS.AckID: String Reserved;
    ACK_SEND_PORT_NAME = BTS.AckSendPortName: String Reserved;
    OPERATION = BTS.Operation: String Open;
    SOURCE_PARTY = BTS.SourceParty: String Open;
    SOURCE_PARTY_QUALIFIER = BTS.SourcePartyQualifier: String Open;
    DESTINATION_PARTY = BTS.DestinationParty: String Open;
    DESTINATION_PARTY_QUALIFIER = BTS.DestinationPartyQualifier: String Open;

    RECEIVED_FILE_NAME = FILE.ReceivedFileName: String Reserved;
    FILE_CREATION_TIME = FILE.FileCreationTime: DateTime Reserved;

    INBOUND_HTTP_HEADERS = HTTP.InboundHttpHeaders: String Secret;
    USER_HTTP_HEADERS = HTTP.UserHttpHeaders: String Secret;
    CONTENT_TYPE = HTTP.ContentType: String Reserved;
    RESPONSE_STATUS_CODE = HTTP.ResponseStatusCode: Int Reserved;

    SOURCE_CHARSET = XMLNORM.SourceCharset: String Reserved;
    TARGET_CHARSET = XMLNORM.TargetCharset: String Reserved;
    FLAT_FILE_HEADER_DOCUMENT = XMLNORM.FlatFileHeaderDocument: String Reserved;
    DOCUMENT_SPEC_NAME = XMLNORM.DocumentSpecName: String Reserved;
    ENVELOPE_SPEC_NAME = XMLNORM.EnvelopeSpecName: String Reserved;
    HEADER_SPEC_NAME = XMLNORM.HeaderSpecName: String Reserved;
    TRAILER_SPEC_NAME = XMLNORM.TrailerSpecName: String Reserved;
    ADD_XML_DECLARATION = XMLNORM.AddXMLDeclaration: Bool Reserved;
    ALLOW_UNRECOGNIZED_MESSAGE = XMLNORM.AllowUnrecognizedMessage: Bool Reserved;
    PROMOTE_PROPERTIES_ONLY = XMLNORM.PromotePropertiesOnly: Bool Reserved;
    PROCESSING_INSTRUCTION = XMLNORM.ProcessingInstruction: String Reserved;
    PROCESSING_INSTRUCTION_OPTION = XMLNORM.ProcessingInstructionOption: Int Reserved;

    ERROR_TYPE = ErrorReport.ErrorType: String Reserved;
    ERROR_FAILURE_CODE = ErrorReport.FailureCode: String Reserved;
    ERROR_FAILURE_CATEGORY = ErrorReport.FailureCategory: Int Reserved;
    ERROR_MESSAGE_TYPE = ErrorReport.MessageType: String Reserved;
    ERROR_ROUTING_FAILURE_REPORT_ID = ErrorReport.RoutingFailureReportID: String Reserved;
    ERROR_RECEIVE_PORT_NAME = ErrorReport.ReceivePortName: String Reserved;
    ERROR_INBOUND_TRANSPORT_LOCATION = ErrorReport.InboundTransportLocation: String Reserved;
    ERROR_SEND_PORT_NAME = ErrorReport.SendPortName: String Reserved;
    ERROR_OUTBOUND_TRANSPORT_LOCATION = ErrorReport.OutboundTransportLocation: String Reserved;
    ERROR_DESCRIPTION = ErrorReport.Description: String Reserved;
    ERROR_FAILURE_TIME = ErrorReport.FailureTime: DateTime Reserved;
    ERROR_FAILURE_MESSAGE_ID = ErrorReport.FailureMessageID: String Reserved;
    ERROR_FAILURE_INSTANCE_ID = ErrorReport.FailureInstanceID: String Reserved;
    ERROR_FAILURE_ADAPTER = ErrorReport.FailureAdapter: String Reserved;

    SENDER = Sortyard.Sender: String Reserved;
    HANDED_TO = Sortyard.HandedTo: String Reserved;
    HOPS = Sortyard.Hops: Int Reserved;
}

/// The system properties in id order.
pub(super) fn properties() -> impl Iterator<Item = Property> {
    TABLE
        .iter()
        .map(|&(qualifier, name, kind, access)| Property {
            namespace: namespace(qualifier),
            qualifier: Some(qualifier.into()),
            base: Base::Context,
            sensitive: access == Access::Secret,
            reserved: access != Access::Open,
            ..Property::new(name, kind)
        })
}

impl PropertyId {
    /// Whether this is one of the built-in system properties.
    pub fn is_system(self) -> bool {
        self.index() < TABLE.len()
    }
}

pub(crate) fn is_qualifier(text: &str) -> bool {
    TABLE.iter().any(|&(qualifier, ..)| qualifier == text)
}
