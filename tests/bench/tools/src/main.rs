//! `bench-tools agent PORT`, `bench-tools rust-sdk PORT` or `bench-tools load JSON`.

mod agent;
mod load;
mod rust_sdk;

use axum::serve::ListenerExt;
use tokio::runtime::Builder;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let one_thread = || Builder::new_current_thread().enable_all().build();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["agent", port] => one_thread()?.block_on(serve(port, agent::router())),
        // The SDK gets tokio's default of a thread for each core, as in its own examples.
        ["rust-sdk", port] => {
            Builder::new_multi_thread().enable_all().build()?.block_on(serve(port, rust_sdk::router()))
        }
        ["load", plan] => one_thread()?.block_on(load::run(serde_json::from_str(plan)?)),
        _ => anyhow::bail!("usage: bench-tools agent PORT | rust-sdk PORT | load JSON"),
    }
}

async fn serve(port: &str, router: axum::Router) -> anyhow::Result<()> {
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await?)
}
