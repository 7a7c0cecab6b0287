//! File ports.

use std::fs::{self, File};
use std::io::Write;

use crate::support::{Site, eventually, order, pause, sorted};

on_each_store!(
    a_file_reaches_each_subscriber_and_is_removed,
    only_finished_plain_files_that_fit_the_mask_are_taken,
    a_half_written_file_is_routed_once_and_whole,
    a_bad_file_is_suspended_with_its_bytes_and_an_empty_one_removed,
    equal_files_under_one_name_are_each_delivered,
    a_file_is_never_overwritten_by_default,
    copy_modes_append_and_overwrite_in_order,
    a_value_cannot_lead_out_of_the_folder,
    an_unwritable_folder_is_tried_until_it_is_mended,
    addresses_that_cannot_work_are_refused_at_the_start,
    nothing_is_lost_when_a_reader_moves_the_whole_folder,
    links_in_two_folders_are_two_messages,
);

fn app(receive: &str, send: &str) -> String {
    format!(
        "receive = [{{ name = 'in', {receive} }}]\nsend = [{{ name = 'out', filter = 'true', {send} }}]"
    )
}

fn a_file_reaches_each_subscriber_and_is_removed(site: Site) {
    site.put(
        "in/a.xml",
        "<Batch><Order id='1' state='WA'/><Order id='2' state='NY'/></Batch>",
    );
    let host = site.start(
        r#"
        receive = [{ name = "in", from = "file:in/*.xml", settle = "20ms" }]
        send = [
            { name = "west", filter = "State == 'WA'", to = "file:out/west/%SourceFileName%" },
            { name = "copy", to = "file:out/all/" },
        ]
        group = [{ name = "everything", filter = "true", ports = ["copy"] }]
        "#,
    );
    host.idle();
    assert!(site.files("in").is_empty());
    assert_eq!(
        site.files("out/west"),
        [("a.xml".into(), "<Order id='1' state='WA'/>".into())].into()
    );
    let names = sorted(host.track("true").iter().map(|it| format!("{}.xml", it.id)));
    assert_eq!(
        (names.len(), names),
        (2, site.files("out/all").into_keys().collect())
    );
}

fn only_finished_plain_files_that_fit_the_mask_are_taken(site: Site) {
    let left = [
        ".po1.xml",
        "other.xml",
        "po.xml.part",
        "po2.tmp",
        "po3.xml",
        "po4.xml",
    ];
    left[..5]
        .iter()
        .for_each(|name| site.put(&format!("in/{name}"), order(0)));
    let mut permissions = site.path("in/po3.xml").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(site.path("in/po3.xml"), permissions).unwrap();
    std::os::unix::fs::symlink("other.xml", site.path("in/po4.xml")).unwrap();
    fs::create_dir(site.path("in/po5.xml")).unwrap();
    site.put("in/PO 6 å.XML", order(6));

    site.start(&app(
        "from = 'file:in/*po*', settle = '20ms'",
        "to = 'test:out'",
    ))
    .idle();
    assert_eq!(site.sink.arrived("out"), [order(6)]);
    assert!(site.files("in").keys().eq(left));
}

fn a_half_written_file_is_routed_once_and_whole(site: Site) {
    // Any bytes are a message here, so only the writer's behaviour can tell.
    let text = app(
        "from = 'file:in/*', pipeline = 'pass-through'",
        "to = 'test:out'",
    );
    let mut host = site.start(&text);
    let mut open = File::create(site.path("in/open")).unwrap();
    open.write_all(b"one ").unwrap();
    fs::write(site.path("in/reopened"), "three ").unwrap();
    pause(100);
    File::options()
        .append(true)
        .open(site.path("in/reopened"))
        .unwrap()
        .write_all(b"four")
        .unwrap();
    if cfg!(target_os = "linux") {
        eventually(|| !site.sink.tries().is_empty());
        host.reload(site.app(&text));
        pause(1300);
    }
    open.write_all(b"two").unwrap();
    drop(open);
    host.idle();
    assert_eq!(sorted(site.sink.arrived("out")), ["one two", "three four"]);
}

fn a_bad_file_is_suspended_with_its_bytes_and_an_empty_one_removed(site: Site) {
    site.put("in/bad.xml", b"<Order>\n\xff</Order>");
    site.put("in/empty.xml", "");
    let host = site.start(&app("from = 'file:in', settle = '20ms'", "to = 'test:out'"));
    let [bad] = &host.suspended()[..] else {
        panic!()
    };
    assert_eq!(
        (bad.legs[0].stage, &*bad.legs[0].kind),
        ("receive", "ill-formed")
    );
    assert!(bad.legs[0].note.starts_with("line 2"), "{bad:?}");
    assert!(
        bad.context
            .get("FILE.ReceivedFileName")
            .unwrap()
            .to_string()
            .ends_with("/in/bad.xml")
    );
    assert_eq!(host.body(bad).unwrap(), b"<Order>\n\xff</Order>");
    assert_eq!(fs::read_dir(site.path("in")).unwrap().count(), 0);
}

fn equal_files_under_one_name_are_each_delivered(site: Site) {
    let host = site.start(&app("from = 'file:in/'", "to = 'file:out/'"));
    for _ in 0..5 {
        site.put("in/a.xml", order(1));
        eventually(|| !site.path("in/a.xml").exists());
    }
    host.idle();
    assert_eq!(site.contents("out"), vec![order(1); 5]);
}

fn a_file_is_never_overwritten_by_default(site: Site) {
    site.put("out/a.xml", order(1));
    let host = site.start(&app(
        "",
        "to = 'file:out/a.xml', retries = 1, retry_interval = '10ms'",
    ));
    // That the bytes are the same does not make it the same message.
    host.publish(order(1));
    assert!(host.suspended()[0].legs[0].note.contains("exists"));
    assert_eq!(site.contents("out"), [order(1)]);

    fs::remove_file(site.path("out/a.xml")).unwrap();
    assert_eq!(host.resume(), 1);
    assert_eq!(
        (site.contents("out"), host.kinds()),
        (vec![order(1)], vec![])
    );
}

fn copy_modes_append_and_overwrite_in_order(site: Site) {
    let host = site.start(
        r#"
        receive = [{ name = "in" }]
        send = [
            { name = "log", filter = "true", to = "file:out/all.log", copy_mode = "append" },
            { name = "last", filter = "true", to = "file:out/last.xml", copy_mode = "overwrite" },
        ]
        "#,
    );
    let all: String = (0..20).map(order).collect();
    host.publish(format!("<Batch>{all}</Batch>"));
    host.idle();
    assert_eq!(
        site.files("out"),
        [("all.log".into(), all), ("last.xml".into(), order(19))].into()
    );
}

fn nothing_is_lost_when_a_reader_moves_the_whole_folder(site: Site) {
    let host = site.start(&app(
        "",
        "to = 'file:out', retries = 1000, retry_interval = '10ms'",
    ));
    host.publish(format!(
        "<Batch>{}</Batch>",
        (0..200).map(order).collect::<String>()
    ));
    for round in 0..10 {
        pause(10);
        let _ = fs::rename(site.path("out"), site.path(&format!("old{round}")));
    }
    assert!(host.suspended().is_empty());
    let folders = (0..10)
        .map(|round| format!("old{round}"))
        .chain(["out".into()]);
    let sent = folders
        .flat_map(|it| site.files(&it))
        .filter(|(name, _)| name.ends_with(".xml"));
    assert_eq!(
        sorted(sent.map(|(_, text)| text)),
        sorted((0..200).map(order))
    );
}

fn links_in_two_folders_are_two_messages(site: Site) {
    site.put("a/1.xml", order(1));
    fs::create_dir(site.path("b")).unwrap();
    fs::hard_link(site.path("a/1.xml"), site.path("b/1.xml")).unwrap();
    site.start(&app(
        "from = { a = 'file:a/', b = 'file:b/' }, settle = '20ms'",
        "to = 'test:out'",
    ))
    .idle();
    assert_eq!(site.sink.arrived("out"), [1, 1].map(order));
}

fn a_value_cannot_lead_out_of_the_folder(site: Site) {
    let host = site.start(&app("", "to = 'file:out/deep/%SourceParty%.xml'"));
    host.publish("<Order party='../up'/>");
    host.publish("<Order party='Acme'/>");
    host.idle();
    assert!(
        site.files("out/deep")
            .keys()
            .eq(["%SourceParty%.xml", "Acme.xml"])
    );
    assert!(site.files("out").is_empty());
}

fn an_unwritable_folder_is_tried_until_it_is_mended(site: Site) {
    // Permissions would not stop a test that runs as root.
    site.put("out", "a file where the folder should be");
    let host = site.start(&app(
        "",
        "to = 'file:out/a/', retries = 100000, retry_interval = '10ms'",
    ));
    host.publish(order(1));
    eventually(|| host.track("true")[0].legs[0].attempts > 1);
    assert!(host.track("true")[0].legs[0].note.contains("/out/a"));
    fs::remove_file(site.path("out")).unwrap();
    host.idle();
    assert_eq!(site.contents("out/a"), [order(1)]);
}

fn addresses_that_cannot_work_are_refused_at_the_start(site: Site) {
    for (receive, send, reason) in [
        (
            r"from = 'file:C:\In\*.xml'",
            "to = 'test:'",
            "Windows drive",
        ),
        ("from = 'in/*.xml'", "to = 'test:'", "start it with file:"),
        (
            "",
            "to = 'file:out/%SourceParty%/a.xml'",
            "only in the file's name",
        ),
        (
            "",
            "to = 'file:${SORTYARD_NOT_SET}/'",
            "SORTYARD_NOT_SET is not set",
        ),
        ("", "to = 'http://127.0.0.1:99999/'", "65535"),
        ("", "priority = 1", "has no address"),
        ("", "dynamic = true", "needs `allow`"),
    ] {
        let refusal = site.refusal(&app(receive, send));
        assert!(
            refusal.contains(reason) && refusal.contains("sortyard.toml:"),
            "{refusal}"
        );
    }
}
