//! The program that `kubectl kimo doctor --live` runs in its pods.
//!
//! It listens on port 8080, and makes the checks that its arguments name as `LABEL=ACTION:TARGET`. For
//! each it prints `LABEL yes` or `LABEL no: CAUSE`, and then it waits to be stopped.
//!
//! | Action | Asks | Says yes if an attempt works |
//! |---|---|---|
//! | `reach:HOST:PORT` | Does a TCP connection open? | Within 10 s |
//! | `avoid:HOST:PORT` | The same | After the first 5 of 10 s, as a policy may come late and a route too |
//! | `resolve:NAME` | Does the name have an address? | Within 10 s |

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

const PORT: u16 = 8080;
/// A CNI, a Service and DNS may each take some seconds to learn of a new pod.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(500);

fn main() -> io::Result<()> {
    // The first takes both families, where the node has IPv6.
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, PORT).into(), (Ipv4Addr::UNSPECIFIED, PORT).into()];
    let listener = TcpListener::bind(&addresses[..])?;
    for argument in std::env::args().skip(1) {
        thread::spawn(move || println!("{}", report(&argument, SETTLE_TIMEOUT)));
    }
    listener.incoming().for_each(drop);
    Ok(())
}

fn report(argument: &str, settle_timeout: Duration) -> String {
    let (label, check) = argument.split_once('=').unwrap_or((argument, ""));
    let (action, target) = check.split_once(':').unwrap_or_default();
    let began = Instant::now();
    let outcome = loop {
        let outcome = match action {
            "reach" | "avoid" => connect(target),
            "resolve" => (target, 0).to_socket_addrs().map(drop),
            _ => break Err(io::Error::other("the action is unknown")),
        };
        let counts = action != "avoid" || began.elapsed() >= settle_timeout / 2;
        if (outcome.is_ok() && counts) || began.elapsed() >= settle_timeout {
            break outcome;
        }
        thread::sleep(PAUSE);
    };
    match outcome {
        Ok(()) => format!("{label} yes"),
        Err(error) => format!("{label} no: {error}"),
    }
}

fn connect(target: &str) -> io::Result<()> {
    // An IPv6 address has no brackets here.
    let (host, port) = target.rsplit_once(':').unwrap_or((target, ""));
    let mut addresses = (host, port.parse().map_err(io::Error::other)?).to_socket_addrs()?;
    let address = addresses.next().ok_or_else(|| io::Error::other("it has no address"))?;
    TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_actions_report_what_happened_and_not_what_was_hoped_for() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let open = listener.local_addr().unwrap();
        for action in ["reach", "avoid"] {
            assert_eq!(report(&format!("a={action}:{open}"), Duration::ZERO), "a yes");
            let refused = report(&format!("a={action}:127.0.0.1:0"), Duration::ZERO);
            assert!(refused.starts_with("a no: "), "{refused}");
        }
    }
}
