//! The message types of package `lf.a2a.v1` that the sidecar reads or writes, and `google.rpc.Status`.

use super::Kind::{self, Any, Bool, Bytes, Enum, Int, List, Map, Message, Optional, String, Struct, Timestamp, Value};
use super::Type;

macro_rules! types {
    ($($visibility:vis $name:ident { $($number:literal $field:ident: $kind:expr),* })*) => {
        $($visibility const $name: Type = Type(&[$(($number, stringify!($field), $kind)),*]);)*
    };
}

const STRINGS: Kind = List(&String);
const ROLE: Kind = Enum(&["ROLE_USER", "ROLE_AGENT"]);
const STATE: Kind = Enum(&[
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_REJECTED",
    "TASK_STATE_AUTH_REQUIRED",
]);

// Tasks.
types! {
    PART {
        1 text: Optional(&String), 2 raw: Optional(&Bytes), 3 url: Optional(&String), 4 data: Value,
        5 metadata: Struct, 6 filename: String, 7 mediaType: String
    }
    MESSAGE {
        1 messageId: String, 2 contextId: String, 3 taskId: String, 4 role: ROLE, 5 parts: List(&Message(&PART)),
        6 metadata: Struct, 7 extensions: STRINGS, 8 referenceTaskIds: STRINGS
    }
    ARTIFACT {
        1 artifactId: String, 2 name: String, 3 description: String, 4 parts: List(&Message(&PART)),
        5 metadata: Struct, 6 extensions: STRINGS
    }
    STATUS { 1 state: STATE, 2 message: Message(&MESSAGE), 3 timestamp: Timestamp }
    pub TASK {
        1 id: String, 2 contextId: String, 3 status: Message(&STATUS), 4 artifacts: List(&Message(&ARTIFACT)),
        5 history: List(&Message(&MESSAGE)), 6 metadata: Struct
    }
    STATUS_UPDATE { 1 taskId: String, 2 contextId: String, 3 status: Message(&STATUS), 4 metadata: Struct }
    ARTIFACT_UPDATE {
        1 taskId: String, 2 contextId: String, 3 artifact: Message(&ARTIFACT), 4 append: Bool, 5 lastChunk: Bool,
        6 metadata: Struct
    }
    AUTHENTICATION { 1 scheme: String, 2 credentials: String }
    pub PUSH_CONFIG {
        1 tenant: String, 2 id: String, 3 taskId: String, 4 url: String, 5 token: String,
        6 authentication: Message(&AUTHENTICATION)
    }
}

// Requests and responses. Where the protocol has two types of one shape, one stands for both.
types! {
    CONFIGURATION {
        1 acceptedOutputModes: STRINGS, 2 taskPushNotificationConfig: Message(&PUSH_CONFIG),
        3 historyLength: Optional(&Int), 4 returnImmediately: Bool
    }
    pub SEND_REQUEST {
        1 tenant: String, 2 message: Message(&MESSAGE), 3 configuration: Message(&CONFIGURATION), 4 metadata: Struct
    }
    pub GET_TASK_REQUEST { 1 tenant: String, 2 id: String, 3 historyLength: Optional(&Int) }
    pub TASK_REQUEST { 1 tenant: String, 2 id: String }
    pub LIST_TASKS_REQUEST {
        1 tenant: String, 2 contextId: String, 3 status: STATE, 4 pageSize: Optional(&Int), 5 pageToken: String,
        6 historyLength: Optional(&Int), 7 statusTimestampAfter: Timestamp, 8 includeArtifacts: Bool
    }
    pub PUSH_CONFIG_REQUEST { 1 tenant: String, 2 taskId: String, 3 id: String }
    pub LIST_PUSH_CONFIGS_REQUEST { 1 taskId: String, 2 pageSize: Int, 3 pageToken: String, 4 tenant: String }
    pub CARD_REQUEST { 1 tenant: String }
    pub STREAM_ITEM {
        1 task: Message(&TASK), 2 message: Message(&MESSAGE), 3 statusUpdate: Message(&STATUS_UPDATE),
        4 artifactUpdate: Message(&ARTIFACT_UPDATE)
    }
    pub TASK_PAGE { 1 tasks: List(&Message(&TASK)), 2 nextPageToken: String, 3 pageSize: Int, 4 totalSize: Int }
    pub PUSH_CONFIG_PAGE { 1 configs: List(&Message(&PUSH_CONFIG)), 2 nextPageToken: String }
    pub EMPTY {}
}

// Security schemes.
types! {
    CODE_FLOW {
        1 authorizationUrl: String, 2 tokenUrl: String, 3 refreshUrl: String, 4 scopes: Map(&String),
        5 pkceRequired: Bool
    }
    TOKEN_FLOW { 1 tokenUrl: String, 2 refreshUrl: String, 3 scopes: Map(&String) }
    IMPLICIT_FLOW { 1 authorizationUrl: String, 2 refreshUrl: String, 3 scopes: Map(&String) }
    DEVICE_FLOW { 1 deviceAuthorizationUrl: String, 2 tokenUrl: String, 3 refreshUrl: String, 4 scopes: Map(&String) }
    FLOWS {
        1 authorizationCode: Message(&CODE_FLOW), 2 clientCredentials: Message(&TOKEN_FLOW),
        3 implicit: Message(&IMPLICIT_FLOW), 4 password: Message(&TOKEN_FLOW), 5 deviceCode: Message(&DEVICE_FLOW)
    }
    API_KEY { 1 description: String, 2 location: String, 3 name: String }
    HTTP_AUTH { 1 description: String, 2 scheme: String, 3 bearerFormat: String }
    OAUTH2 { 1 description: String, 2 flows: Message(&FLOWS), 3 oauth2MetadataUrl: String }
    OPEN_ID { 1 description: String, 2 openIdConnectUrl: String }
    MUTUAL_TLS { 1 description: String }
    SCHEME {
        1 apiKeySecurityScheme: Message(&API_KEY), 2 httpAuthSecurityScheme: Message(&HTTP_AUTH),
        3 oauth2SecurityScheme: Message(&OAUTH2), 4 openIdConnectSecurityScheme: Message(&OPEN_ID),
        5 mtlsSecurityScheme: Message(&MUTUAL_TLS)
    }
    SCOPES { 1 list: STRINGS }
    REQUIREMENT { 1 schemes: Map(&Message(&SCOPES)) }
}

// The card.
types! {
    INTERFACE { 1 url: String, 2 protocolBinding: String, 3 tenant: String, 4 protocolVersion: String }
    PROVIDER { 1 url: String, 2 organization: String }
    EXTENSION { 1 uri: String, 2 description: String, 3 required: Bool, 4 params: Struct }
    CAPABILITIES {
        1 streaming: Optional(&Bool), 2 pushNotifications: Optional(&Bool), 3 extensions: List(&Message(&EXTENSION)),
        4 extendedAgentCard: Optional(&Bool)
    }
    SKILL {
        1 id: String, 2 name: String, 3 description: String, 4 tags: STRINGS, 5 examples: STRINGS,
        6 inputModes: STRINGS, 7 outputModes: STRINGS
    }
    SIGNATURE { 1 protected: String, 2 signature: String }
    pub AGENT_CARD {
        1 name: String, 2 description: String, 3 supportedInterfaces: List(&Message(&INTERFACE)),
        4 provider: Message(&PROVIDER), 5 version: String, 6 documentationUrl: Optional(&String),
        7 capabilities: Message(&CAPABILITIES), 8 securitySchemes: Map(&Message(&SCHEME)),
        9 securityRequirements: List(&Message(&REQUIREMENT)), 10 defaultInputModes: STRINGS,
        11 defaultOutputModes: STRINGS, 12 skills: List(&Message(&SKILL)), 13 signatures: List(&Message(&SIGNATURE)),
        14 iconUrl: Optional(&String)
    }
}

const DETAIL: Kind = Any(&[
    ("type.googleapis.com/google.rpc.ErrorInfo", &ERROR_INFO),
    ("type.googleapis.com/google.rpc.BadRequest", &BAD_REQUEST),
]);

// Errors.
types! {
    ERROR_INFO { 1 reason: String, 2 domain: String, 3 metadata: Map(&String) }
    VIOLATION { 1 field: String, 2 description: String }
    BAD_REQUEST { 1 fieldViolations: List(&Message(&VIOLATION)) }
    pub RPC_STATUS { 1 code: Int, 2 message: String, 3 details: List(&DETAIL) }
}
