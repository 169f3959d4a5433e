import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run.mjs";

const ARCHITECTURE = { x64: "x86_64", arm64: "aarch64" }[process.arch] ?? process.arch;

export async function buildRpm(staged, work, out) {
  const { root, name, home, version, release, license, maintainer, summary, configFiles, scripts } = staged;
  const file = `${name}-${version}-${release}.${ARCHITECTURE}.rpm`;
  // After an upgrade, the old package's scripts run with 1.
  const spec = `
%define _rpmdir ${out}
%define _rpmfilename ${file}
%define _binary_payload w3.zstdio
%define _build_id_links none
%define __os_install_post %{nil}
%define __spec_install_post %{nil}
%define _use_internal_dependency_generator 0
Name: ${name}
Version: ${version}
Release: ${release}
Summary: ${summary}
License: ${license}
Packager: ${maintainer}
AutoReqProv: no
Requires: glibc >= 2.33, libstdc++, iproute
Requires(post,preun): /usr/sbin/update-alternatives

%description
${summary}.

%install
rm -rf %{buildroot}
cp -al ${root} %{buildroot}

%post
${scripts.installed}

%preun
if [ "$1" = 0 ]; then
${scripts.removing}
fi

%postun
${scripts.removed}

%files
%defattr(-,root,root,-)
${home}
/usr/lib/systemd/system/${name}.service
/usr/lib/sysusers.d/${name}.conf
%dir /etc/rackscope
${configFiles.map((path) => `%config(noreplace) ${path}`).join("\n")}
`;
  mkdirSync(work);
  writeFileSync(join(work, "spec"), spec);
  const folders = ["--define", `_topdir ${work}`, "--dbpath", join(work, "db")];
  await run("rpmbuild", ["-bb", "--quiet", "--target", ARCHITECTURE, ...folders, join(work, "spec")]);
  return join(out, file);
}
