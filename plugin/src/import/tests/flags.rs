//! Every copy of a flag becomes the team's, or the import is refused.

use super::*;

const FLAG: &str = "ctf{the_old_one}";

fn per_team(services: &Value, files: &[(&str, &str)]) -> Outcome {
    let contents: Vec<_> =
        files.iter().map(|(name, text)| (*name, Content::File(file(*text, 0o644)))).collect();
    import_with(services, &contents, "--per-team-flag")
}

#[test]
fn a_variable_and_a_file_with_one_flag_both_get_it() {
    let service =
        json!({"image": "a", "environment": {"FLAG": FLAG}, "volumes": [bind("f", "/f")]});
    for options in ["", "--per-team-flag"] {
        let contents = [("f", Content::File(file(FLAG, 0o644)))];
        let spec = import_with(&json!({"a": service}), &contents, options).spec;
        assert_eq!([&spec["flag"]["env"], &spec["flag"]["file"]], ["FLAG", "/f"]);
        assert!(spec["container"]["files"].is_null());
    }
}

#[test]
fn further_variables_and_commands_refer_to_the_teams_flag() {
    let bot = json!({"ADMIN_FLAG": FLAG, "COOKIE": format!("flag={FLAG}")});
    let services = json!({
        "app": {"image": "a", "ports": [{"target": 80}], "environment": {"FLAG": FLAG}},
        "bot": {"image": "a", "environment": bot},
        "db": {"image": "a", "command": ["store", FLAG]},
    });
    let Outcome { spec, manifests, notes, .. } = per_team(&services, &[]);
    let env = json!([{"name": "ADMIN_FLAG", "value": "$(FLAG)"}, {"name": "COOKIE", "value": "flag=$(FLAG)"}]);
    assert_eq!(spec["services"][0]["env"], env);
    assert_eq!(spec["services"][1]["args"], json!(["store", "$(FLAG)"]));
    assert_eq!(spec["flag"]["containers"], json!(["challenge", "bot", "db"]));
    assert!(!json!(manifests).to_string().contains(FLAG) && !notes.contains("error"), "{notes}");
}

#[test]
fn a_flag_in_the_image_is_mounted_over() {
    for (steps, path, mode) in [
        ("ARG F=ctf{the_old_one}\nRUN echo $F > /flag", "/flag", "0444"),
        ("COPY flag.txt /\nRUN chmod 400 /flag.txt", "/flag.txt", "0400"),
        ("COPY --chown=ctf --chmod=400 flag.txt /f", "/f", "0444"),
        ("COPY unread/flag /flag", "/flag", "0444"),
        ("WORKDIR /app\nCOPY . .\nRUN make && mv flag.txt /root/", "/root/flag.txt", "0444"),
        (
            "COPY flag.txt /app/\nFROM pwn.red/jail\nCOPY --from=0 / /srv",
            "/srv/app/flag.txt",
            "0444",
        ),
    ] {
        let service =
            json!({"build": built(&format!("FROM a\n{steps}")), "environment": {"FLAG": FLAG}});
        let outcome = per_team(&json!({"a": service}), &[("flag.txt", FLAG)]);
        assert_eq!(
            [&outcome.spec["flag"]["file"], &outcome.spec["flag"]["mode"]],
            [path, mode],
            "{steps}"
        );
        outcome.assert_says(&format!("with mode {mode}"));
    }
}

#[test]
fn a_flag_that_cannot_be_mounted_over_is_refused() {
    let files = [("flag.txt", FLAG), ("a.py", "FLAG = 'ctf{the_old_one}'")];
    for (steps, cause) in [
        ("ARG FLAG=ctf{the_old_one}\nRUN make", "the build argument FLAG"),
        ("ENV FLAG=ctf{the_old_one}\nRUN cc -DFLAG=$FLAG a.c", "a RUN step builds"),
        ("COPY flag.txt /\nRUN mv /flag.txt /flag-$(mcookie)", "takes the flag from /flag.txt"),
        ("COPY flag.txt /a\nCOPY flag.txt /b", "KIMO mounts one file"),
        ("COPY flag.txt a.py /", "/a.py has the flag among other text"),
    ] {
        let outcome =
            per_team(&json!({"a": {"build": built(&format!("FROM a\n{steps}"))}}), &files);
        outcome.assert_says(cause);
        outcome.assert_says("leave out --per-team-flag");
    }
}

#[test]
fn a_flag_in_a_mounted_folder_is_mounted_over() {
    let folder = Content::Folder([("flag.txt".into(), file(FLAG, 0o644))].into());
    let services = json!({"a": {"image": "a", "volumes": [read_only(bind("src", "/app"))]}});
    let outcome = import_with(&services, &[("src", folder)], "--per-team-flag");
    assert_eq!(outcome.spec["flag"]["file"], "/app/flag.txt");
    outcome.assert_says("/app is copied into an image");
}

#[test]
fn a_flag_that_only_its_owner_may_read_stays_so() {
    let contents = [("flag", Content::File(File { is_private: true, ..file(FLAG, 0o644) }))];
    let services = json!({"a": {"image": "a", "volumes": [bind("flag", "/flag")]}});
    let outcome = import_with(&services, &contents, "");
    assert_eq!(outcome.spec["flag"]["mode"], "0400");
    outcome.assert_says("with mode 0400, so only root");
}
