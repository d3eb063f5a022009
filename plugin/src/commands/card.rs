use serde_json::Value;

use super::Exit;
use crate::agent::{Access, Route};
use crate::http::Fields;
use crate::kubectl::Kubectl;
use crate::terminal::{Output, table};

#[derive(clap::Args)]
pub struct Options {
    // A card is public, but one set of flags should serve every command.
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    output: Output,
}

pub async fn run(options: Options, kubectl: &Kubectl) -> anyhow::Result<Exit> {
    let card = Route::open(&options.access.agent, &options.access.trust, kubectl).await?.card().await?;
    options.output.print(&card, || describe(&card))?;
    Ok(Exit::Success)
}

fn describe(card: &Value) -> String {
    let keys = |pointer: &str, wanted: fn(&Value) -> bool| {
        let fields = card.at(pointer).as_object().into_iter().flatten();
        vec![fields.filter(|(_, value)| wanted(value)).map(|(key, _)| &**key).collect::<Vec<_>>().join(", ")]
    };
    let text = |pointer| vec![card.text(pointer).to_owned()];
    let words = |pointer| vec![card.list(pointer).iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")];
    let each = |pointer, line: fn(&Value) -> String| card.list(pointer).iter().map(line).collect::<Vec<_>>();
    let interface =
        |it: &Value| format!("{} ({} {})", it.text("/url"), it.text("/protocolBinding"), it.text("/protocolVersion"));
    let fields = [
        ("Name:", text("/name")),
        ("Description:", text("/description")),
        ("Version:", text("/version")),
        ("Provider:", text("/provider/organization")),
        ("Interfaces:", each("/supportedInterfaces", interface)),
        ("Security:", keys("/securitySchemes", |_| true)),
        ("Capabilities:", keys("/capabilities", |value| value == true)),
        ("Extensions:", each("/capabilities/extensions", |it| it.text("/uri").into())),
        ("Input:", words("/defaultInputModes")),
        ("Output:", words("/defaultOutputModes")),
        ("Skills:", each("/skills", |it| format!("{}: {}", it.text("/name"), it.text("/description")))),
    ];
    table(fields.into_iter().flat_map(|(label, lines)| {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(lines).filter(|(_, line)| !line.is_empty()).map(|(label, line)| [label.into(), line])
    }))
}
