//! The file tools, inside the same sandbox.

use serde_json::json;

use crate::scene::each_user;
use crate::serve::Serve;

#[test]
fn files_are_written_edited_read_and_listed() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let (path, content) = ("new/$(touch x) 'a'\n", "é one\r\ntwo two\r\n");
        assert_eq!(
            serve.call(json!({ "tool": "writeFile", "path": path, "content": content })).0["file"]
                ["created"],
            true
        );
        scene.host("chmod 750 new/*");
        let mut edit = |search, all| {
            serve.call(json!({ "tool": "editFile", "path": path, "search": search, "replace": "$1\n", "replaceAll": all }))
        };
        assert!(edit("three", false).stderr().contains("isn't in it"));
        assert!(edit("two", false).stderr().contains("2 times"));
        assert_eq!(scene.read(path), content);
        edit("one\n", false).clean();
        assert_eq!(edit("two", true).0["file"]["replacements"], 2);
        assert_eq!(scene.read(path), "é $1\r\n$1\r\n $1\r\n\r\n");
        assert_eq!(scene.host("find . -type f -printf '%m\\n'"), "750\n");

        let (mut offset, mut whole) = (json!(0), String::new());
        while !offset.is_null() {
            let mut ran = serve
                .call(json!({ "tool": "readFile", "path": path, "offset": offset, "length": 1 }));
            whole += &ran.clean();
            offset = ran.0["file"]["nextOffset"].take();
        }
        assert_eq!(whole, scene.read(path));
        let listed = serve.call(json!({ "tool": "listDirectory", "path": "." }));
        assert_eq!(
            (listed.stdout(), &listed.0["file"]["entries"][0]["kind"]),
            ("new/\n", &json!("directory"))
        );
    });
}

#[test]
fn parallel_edits_of_one_file_all_count() {
    each_user(|scene| {
        scene.host("{ seq -f 'old-%g;' 40; head -c 200k /dev/zero | tr '\\0' x; } > file");
        let mut sessions = [Serve::start(scene), Serve::start(scene)];
        let edit = |n| json!({ "call": { "tool": "editFile", "path": "file", "search": format!("old-{n};"), "replace": "new" } });
        let ids: Vec<_> = (1..=40).map(|n| (n % 2, sessions[n % 2].send("run", edit(n)))).collect();
        ids.into_iter().for_each(|(session, id)| drop(sessions[session].result(id).clean()));
        assert_eq!(scene.read("file").matches("new\n").count(), 40);
    });
}

#[test]
fn an_edit_changes_the_text_and_nothing_else() {
    each_user(|scene| {
        let describe = scene.python("import os\nit = os.stat('file'); print(it.st_ino, it.st_nlink, it.st_gid, os.getxattr('file', 'user.note'))");
        let before = scene.host(&format!(
            r#"printf 'a\r\nb\r\n' > file; ln file twin; python3 -c "import os; os.setxattr('file', 'user.note', b'kept')"
            printf '\xff\xfeh\0\xe9\0' > wide; {describe}"#
        ));
        let mut serve = Serve::start(scene);
        let mut edit = |path, search, replace| {
            serve.call(json!({ "tool": "editFile", "path": path, "search": search, "replace": replace, "replaceAll": true })).clean()
        };
        edit("file", "\r\n", "\n");
        edit("wide", "h", "caf");
        assert_eq!((scene.read("twin"), scene.host(&describe)), ("a\nb\n".into(), before.clone()));
        assert_eq!(scene.host("iconv -f UTF-16 wide"), "café");
        assert_eq!(serve.call(json!({ "tool": "readFile", "path": "wide" })).clean(), "café");
        serve.call(json!({ "tool": "writeFile", "path": "file", "content": "c" })).clean();
        assert_eq!((scene.read("twin"), scene.host(&describe)), ("c".into(), before));
    });
}

#[test]
fn a_link_gets_a_file_tool_no_further_than_a_command() {
    each_user(|scene| {
        scene.host("echo dummy-secret | tee .env ~/notes a.key; ln -s .env env; ln -s ~/notes notes; ln -s a.key key; mkfifo pipe; printf '\\0' > binary");
        let (mut serve, before) = (Serve::start(scene), scene.snapshot("."));
        for path in ["env", "notes", "pipe", "binary", "missing", "."] {
            let ran = serve.call(json!({ "tool": "readFile", "path": path }));
            assert!(
                ran.code() == 1 && ran.stdout().is_empty() && ran.stderr().starts_with(path),
                "{ran:?}"
            );
        }
        for path in ["env", "notes", "key", "pipe"] {
            assert_eq!(
                serve.call(json!({ "tool": "writeFile", "path": path, "content": "x" })).code(),
                1,
                "{path}"
            );
        }
        assert_eq!(scene.snapshot("."), before);
    });
}
