//! An install tree as an archive to hand on, with what must go along with it.

mod bill;
mod tarball;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, files};
use gpukiln_compilers::Profile;
use gpukiln_project::install::Record;
use gpukiln_project::{Build, Session};

use self::bill::Bill;
use self::tarball::{Member, Members};

/// How the names of the project's own licence files start.
const NOTICES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];

pub struct Shipment {
    pub archive: Utf8PathBuf,
    pub sha256: String,
    pub bytes: u64,
    /// The two files beside the archive.
    pub checksum: Utf8PathBuf,
    pub components: Utf8PathBuf,
}

/// Packs what the build installed, and nothing else that lies in its tree, into `folder`.
pub fn pack(session: &Session<'_>, build: &Build, folder: &Utf8Path) -> Result<Shipment> {
    let (project, facts) = (session.project(), session.facts());
    let about = &project.manifest.project;
    let mut name = format!("{}-{}-{}", about.name, about.version(), facts.target);
    if facts.profile.name() != Profile::Release.as_str() {
        name += &format!("-{}", facts.profile);
    }

    let installed = build.contents.keys().cloned().chain([Record::path(&about.name)]);
    let mut members = Members::from_iter(installed.map(|place| {
        let path = build.out.join(&place);
        (place, path.read_link_utf8().map_or(Member::File(path), Member::Link))
    }));
    let (bill, share) = (Bill::of(session, build), Utf8Path::new("share").join(&*about.name));
    let own = files::children(&project.root).into_iter().filter_map(|path| {
        let file = path.file_name()?.to_owned();
        let is_notice = NOTICES.iter().any(|start| file.to_uppercase().starts_with(start));
        (is_notice && path.is_file()).then(|| (file.into(), path))
    });
    for (place, path) in own.chain(bill.licence_texts(&*session.context().observer)) {
        members.entry(share.join("licenses").join(place)).or_insert(Member::File(path));
    }
    let list = format!("{:#}\n", bill.cyclonedx(about));
    members.insert(share.join("sbom.cdx.json"), Member::Text(list.clone()));
    members.insert("SHA256SUMS".into(), Member::Text(tarball::checksums(&members)?));

    let [archive, checksum, components] =
        ["tar.gz", "tar.gz.sha256", "cdx.json"].map(|end| folder.join(format!("{name}.{end}")));
    [&archive, &checksum, &components]
        .into_iter()
        .try_for_each(|it| files::check_replaceable(it))?;
    files::create_parent(&archive)?;
    tarball::write(&archive, &name, &members, time(session)?)?;
    let sha256 = tarball::sha256(&archive)?;
    files::write_for_user(&checksum, format!("{sha256}  {name}.tar.gz\n"))?;
    files::write_for_user(&components, list)?;
    let bytes = archive.metadata().cannot("read", &archive)?.len();
    Ok(Shipment { archive, sha256, bytes, checksum, components })
}

/// That of every file in the archive.
fn time(session: &Session<'_>) -> Result<u64> {
    session.context().env.get("SOURCE_DATE_EPOCH").map_or(Ok(0), |text| {
        text.parse().map_err(|_| {
            Error::invalid(format!("SOURCE_DATE_EPOCH is `{text}`"))
                .hint("give it a number of seconds since 1970, or leave it out")
        })
    })
}
