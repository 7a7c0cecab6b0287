//! `run`, `suspended` and `track`.

use std::fs;
use std::path::Path;
use std::process::Command;

use sortyard::host::Input;

use crate::process::{Process, SORTYARD, sortyard};
use crate::support::{Site, eventually, order, pause, run};
use crate::web::{Server, answer, post};

on_each_store!(
    an_operator_mends_what_a_run_suspended,
    a_running_host_follows_its_app_file_and_its_operator,
    sigterm_lets_a_send_finish,
    sensitive_values_are_shown_nowhere,
);

fn app(filter: &str) -> String {
    format!(
        "receive = [{{ name = 'in', from = 'file:in/', settle = '20ms' }}]
         send = [{{ name = 'out', filter = '{filter}', to = 'file:out/' }}]"
    )
}

fn an_operator_mends_what_a_run_suspended(site: Site) {
    site.write_app(&app("Id == 1"));
    for (name, body) in [("a", order(1)), ("b", order(2)), ("c", "<Order".into())] {
        site.put(&format!("in/{name}.xml"), body);
    }
    let call = |line: &str| sortyard(&site, &line.split(' ').collect::<Vec<_>>());
    assert_eq!(call("run . --until-idle").0, 1);
    let (_, list) = call("suspended . list");
    let unrouted = &list
        .lines()
        .find(|line| line.contains("receive in  no-subscriber"))
        .unwrap()[..8];
    assert_eq!(list.lines().count(), 2);
    assert!(
        call(&format!("suspended . show {unrouted}"))
            .1
            .contains("out: Id == 1")
    );
    assert_eq!(
        call("suspended . show --kind ill-formed --body"),
        (0, "<Order".into())
    );
    assert_eq!(
        [
            call("suspended . terminate").0,
            call("suspended . resume zz").0,
            call("track . Nothing==1").0
        ],
        [2, 1, 2]
    );

    site.write_app(&app("Id > 0"));
    assert_eq!(
        call(&format!("suspended . resume {unrouted}")),
        (0, "1 resumed\n".into())
    );
    assert_eq!(
        call("suspended . terminate --all"),
        (0, "1 terminated\n".into())
    );
    assert_eq!(call("run . --until-idle").0, 0);
    assert_eq!(site.contents("out"), [1, 2].map(order));

    let (_, tracked) = call("track . Id==1 --since 1h");
    assert!(
        tracked.contains("/in/a.xml  Id=1\n") && tracked.contains("delivered   send out  out/"),
        "{tracked}"
    );
    let object: serde_json::Value = serde_json::from_str(&call("track . Id==1 --json").1).unwrap();
    assert_eq!(
        (&object["promoted"]["Id"], &object["legs"][0]["state"]),
        (&"1".into(), &"delivered".into())
    );
    assert_eq!(call("track . Id==9").0, 1);
}

fn a_running_host_follows_its_app_file_and_its_operator(site: Site) {
    site.write_app(&app("Id == 1"));
    let mut host = Process::start(&site);
    site.put("sortyard.toml", "");
    eventually(|| host.log().contains("no ports"));
    site.write_app("[[send");
    eventually(|| host.log().matches("the old one stays").count() == 2);
    site.put(
        "in/a.xml",
        format!("<Batch>{}{}</Batch>", order(1), order(2)),
    );
    eventually(|| site.contents("out") == [order(1)]);

    site.write_app(&app("Id > 0"));
    eventually(|| host.log().contains("the changed app is running"));
    assert_eq!(
        sortyard(&site, &["suspended", ".", "resume", "--all"]).1,
        "1 resumed\n"
    );
    eventually(|| site.contents("out") == [1, 2].map(order));
    assert!(host.terminate().success());
}

fn sigterm_lets_a_send_finish(site: Site) {
    let server = Server::new(|_| (pause(300), answer(200, "", "")).1);
    site.write_app(&format!(
        "receive = [{{ name = 'in', from = 'http://127.0.0.1:0/', token = '${{TOKEN}}' }}]
         send = [{{ name = 'out', filter = 'true', to = 'http://${{TOKEN}}@{}/' }}]",
        server.address
    ));
    let mut command = Command::new(SORTYARD);
    let mut host = Process::spawn(
        &site,
        command
            .args(["run", ".", "--log", "trace"])
            .env("TOKEN", "sesame"),
    )
    .running();
    let _idle = std::net::TcpStream::connect(host.address().unwrap()).unwrap();
    assert_eq!(
        post(
            host.address().unwrap(),
            "authorization: Bearer sesame\r\n",
            &order(1)
        )
        .subject(),
        "202"
    );
    eventually(|| server.requests().len() == 1);
    assert!(host.terminate().success());
    assert!(
        !host.log().contains("sesame") && !host.log().contains("dropped"),
        "{}",
        host.log()
    );
    assert!(sortyard(&site, &["track", "."]).1.contains("delivered"));
}

fn sensitive_values_are_shown_nowhere(site: Site) {
    let host = site.start(&app("Id == 1"));
    let inbox = host.host.inbox("in");
    let mut context = inbox.context();
    context.write("Card", "4111-secret").unwrap();
    for id in [1, 2] {
        run(inbox.submit(Input::new(order(id)).context(context.clone()))).unwrap();
    }
    let mut shown = format!("{:?}", host.suspended());
    host.stop();
    for line in [
        "suspended . list --json",
        "suspended . show --all",
        "suspended . show --all --json",
        "track .",
        "track . --json",
        "suspended . resume --all",
        "run . --until-idle --log trace",
    ] {
        shown += &sortyard(&site, &line.split(' ').collect::<Vec<_>>()).1;
    }
    assert!(
        shown.contains("(sensitive)") && !shown.contains("4111-secret"),
        "{shown}"
    );
}

#[test]
fn the_example_runs() {
    let (site, example) = (
        Site::sqlite(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/host"),
    );
    let text = fs::read_to_string(example.join("sortyard.toml")).unwrap();
    site.put(
        "sortyard.toml",
        text.replace(":8080", ":0").replace(":9464", ":0"),
    );
    for sample in fs::read_dir(example.join("samples")).unwrap().flatten() {
        site.put(
            &format!("in/{}", sample.file_name().display()),
            fs::read(sample.path()).unwrap(),
        );
    }
    assert_eq!(sortyard(&site, &["run", ".", "--until-idle"]).0, 1);
    assert_eq!(
        [site.files("out/west").len(), site.files("out/ledger").len()],
        [1, 1]
    );
    assert_eq!(
        sortyard(&site, &["suspended", ".", "list"])
            .1
            .lines()
            .count(),
        1
    );
}

#[test]
fn an_imported_app_runs_only_once_its_ports_are_overridden() {
    let (site, example) = (
        Site::sqlite(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/biztalk"),
    );
    let mut app = sortyard::App::load(&example).unwrap();
    app.folder = site.path("");
    app.receive_ports
        .iter_mut()
        .for_each(|port| port.locations.clear());
    let refusal = run(sortyard::host::Host::builder(app.clone()).start())
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("Bindings.xml"), "{refusal}");

    app.send_ports
        .iter_mut()
        .for_each(|port| port.enabled = false);
    app.activations
        .iter_mut()
        .for_each(|it| (it.filter, it.unenlisted) = ("true".into(), false));
    let name = app.receive_ports[0].name.value.clone();
    app.receive_ports[0].pipeline = sortyard::app::ReceivePort::new("").pass_through().pipeline;
    let host = crate::support::Running::start(sortyard::host::Host::builder(app));
    run(host.host.inbox(&name).publish("anything")).unwrap();
    assert!(
        host.suspended()
            .iter()
            .any(|it| it.legs[0].stage == "orchestration" && it.legs[0].kind == "unsupported")
    );
}
