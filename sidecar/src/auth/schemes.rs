//! What the `auth` list tells callers: the card's security section, and OAuth resource metadata.

use a2a_spec::{A2AAgentSpec, Strategy};
use serde_json::{Map, Value, json};

/// The card's `securitySchemes` and `securityRequirements`, with the manifest's overrides.
pub fn security(spec: &A2AAgentSpec) -> (Map<String, Value>, Vec<Value>) {
    let (mut schemes, mut requirements) = (Map::new(), Vec::new());
    for strategy in spec.strategies() {
        let scopes = if let Strategy::OauthResource(resource) = strategy { resource.scopes.as_slice() } else { &[] };
        for (base, scheme) in schemes_of(strategy) {
            let names = (1..).map(|count| if count == 1 { base.clone() } else { format!("{base}{count}") });
            let name = names
                .into_iter()
                .find(|name| schemes.get(name).is_none_or(|known| *known == scheme))
                .unwrap_or_default();
            let requirement = json!({"schemes": {&name: {"list": scopes}}});
            if !requirements.contains(&requirement) {
                requirements.push(requirement);
            }
            schemes.insert(name, scheme);
        }
    }
    if let Some(given) = &spec.card.security_schemes {
        schemes = given.iter().map(|(name, scheme)| (name.clone(), scheme.clone().into())).collect();
        requirements = given.keys().map(|name| json!({"schemes": {name: {"list": []}}})).collect();
    }
    // An empty requirement is how a card says that credentials are optional.
    if !requirements.is_empty() && spec.strategies().any(|strategy| matches!(strategy, Strategy::None)) {
        requirements.push(json!({"schemes": {}}));
    }
    if let Some(given) = &spec.card.security_requirements {
        requirements = given.iter().map(|requirement| json!(requirement)).collect();
    }
    (schemes, requirements)
}

fn schemes_of(strategy: Strategy<'_>) -> Vec<(String, Value)> {
    let http = |scheme: &str| (scheme.to_ascii_lowercase(), json!({"httpAuthSecurityScheme": {"scheme": scheme}}));
    match strategy {
        Strategy::ApiKey(key) => {
            vec![("apiKey".into(), json!({"apiKeySecurityScheme": {"location": "header", "name": key.header}}))]
        }
        Strategy::Basic(_) => vec![http("Basic")],
        Strategy::JwtHmac(_)
        | Strategy::JwtEcdsa(_)
        | Strategy::Oidc(_)
        | Strategy::VercelOidc(_)
        | Strategy::Kubernetes(_) => vec![http("Bearer")],
        Strategy::OauthResource(resource) => {
            let description = format!("An OAuth access token from {}", resource.issuer);
            vec![("oauth".into(), json!({"httpAuthSecurityScheme": {"scheme": "Bearer", "description": description}}))]
        }
        Strategy::External(external) => {
            external.challenges.iter().filter_map(|challenge| challenge.split(' ').next()).map(http).collect()
        }
        Strategy::LocalDev | Strategy::None => Vec::new(),
    }
}

/// RFC 9728 metadata for `resource`, if the agent is an OAuth resource.
pub fn oauth_metadata(spec: &A2AAgentSpec, resource: &str) -> Option<Value> {
    let resources = spec
        .strategies()
        .filter_map(|strategy| if let Strategy::OauthResource(each) = strategy { Some(each) } else { None });
    let (mut servers, mut scopes) = (std::collections::BTreeSet::new(), std::collections::BTreeSet::new());
    for each in resources {
        servers.insert(&each.issuer);
        scopes.extend(&each.scopes);
    }
    (!servers.is_empty())
        .then(|| json!({"resource": resource, "authorization_servers": servers, "scopes_supported": scopes, "bearer_methods_supported": ["header"]}))
}
