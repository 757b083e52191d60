# SPDX-License-Identifier: GPL-2.0-only
#
# "make rpm" gives this file its version, its changelog and both sources. The
# programs are those of the portable tarball, because RHEL and SLES have no
# Zydis 4 to build against.

# The programs are stripped already, and the tarball has no debug information.
%global debug_package %{nil}
%global _build_id_links none
%global __os_install_post %{nil}
# What the rpm of RHEL 8 and SLES 15 can read, also in FIPS mode.
%global _binary_payload w9.gzdio
%global _binary_filedigest_algorithm 8

%define _docdir_fmt %%{NAME}
%global portable linetimes-%{version}-x86_64
%global licenses %{portable}/share/licenses/linetimes
%global about %{expand:
linetimes shows which line of a function takes the time, and why, in the
running kernel, its modules and unmodified programs.}

Name:		linetimes
Version:	%{lt_version}
Release:	1
Summary:	Profiler that times each source line of a function
Group:		Development/Tools
# The tool's own, and then those of the libraries that are linked into it.
License:	GPL-2.0-only AND GPL-2.0-or-later AND LGPL-2.0-or-later AND LGPL-2.1-or-later AND BSD-2-Clause AND BSD-3-Clause AND MIT AND Zlib AND bzip2-1.0.6
Source0:	%{portable}.tar.gz
Source1:	linetimes-module.tar.gz
ExclusiveArch:	x86_64
Recommends:	liblinetimes = %{version}-%{release}
# Not recommended: it would bring a compiler to a server that uses only BPF.
Suggests:	linetimes-dkms = %{version}-%{release}

%description %{about}

This package has the tool, which plans the probes and prints the reports.

%package -n liblinetimes
Summary:	Profiler that times each source line (call tree library)
Group:		Development/Tools
License:	MIT

%description -n liblinetimes %{about}

This package has the library that "linetimes calls" preloads into programs
built with -finstrument-functions. It needs neither root nor the module.

%package dkms
Summary:	Profiler that times each source line (kernel module)
Group:		System/Kernel
License:	GPL-2.0-only
BuildArch:	noarch
Requires:	dkms
Requires(preun): dkms
Requires(posttrans): dkms
Recommends:	linetimes >= %{version}

%description dkms %{about}

This package has the source of the kernel module, which DKMS builds for each
kernel whose headers are installed.

%prep
%setup -q -c -a 1

%build

%install
install -d %{buildroot}/usr/{share,src}
cp -a %{portable}/{bin,lib} %{buildroot}/usr
cp -a %{portable}/share/{bash-completion,man} %{buildroot}/usr/share
cp -a module %{buildroot}/usr/src/linetimes-%{version}
chmod 755 %{buildroot}/usr/lib/liblinetimes.so
gzip -9n %{buildroot}/usr/share/man/man1/linetimes.1

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl stop 'linetimes@*.service' || :
	systemctl --no-reload disable linetimes@.service || :
fi

%post -n liblinetimes -p /sbin/ldconfig

%postun -n liblinetimes -p /sbin/ldconfig

%preun dkms
dkms remove -m linetimes -v %{version} --all || :

# In an upgrade this runs after the old package's script above, which would
# otherwise remove the new module if both have the same version.
%posttrans dkms
dkms add -m linetimes -v %{version} || :
dkms install -m linetimes -v %{version} ||
	echo "linetimes: no module was built for this kernel;" \
	     "with its headers installed, run: dkms install linetimes/%{version}" >&2

%files
%license %{licenses}/*
%doc %{portable}/share/doc/linetimes/*
/usr/bin/linetimes
/usr/lib/systemd/system/linetimes@.service
%dir /usr/share/bash-completion
%dir /usr/share/bash-completion/completions
/usr/share/bash-completion/completions/linetimes
/usr/share/man/man1/linetimes.1.gz

# Not in lib64: the tool looks for it in ../lib.
%files -n liblinetimes
%license %{licenses}/liblinetimes.copyright
/usr/lib/liblinetimes.so

%files dkms
%license %{licenses}/GPL-2
/usr/src/linetimes-%{version}

%changelog
