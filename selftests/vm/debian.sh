# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Fetch and unpack Debian packages without installing them. Each suite has an
# apt state of its own in the cache, so the host's sources and packages stay as
# they are and root is not needed.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/linetimes

die()
{
	echo "${0##*/}: $*" >&2
	exit 1
}

# once STAMP COMMAND...: run COMMAND unless it has succeeded before. Concurrent
# steps in one directory take turns. The output goes to standard error.
once()
{
	local stamp=$1

	shift
	[ ! -e "$stamp" ] || return 0
	mkdir -p "${stamp%/*}"
	(
		flock 9
		[ ! -e "$stamp" ] || exit 0
		"$@" >&2
		touch "$stamp"
	) 9>"${stamp%/*}/.lock"
}

# mirror LABEL: the address that the host's apt uses for that archive.
mirror()
{
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

apt_sources()
{
	local suite=$1 main security
	local deb="deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

	main=$(mirror Debian)
	security=$(mirror Debian-Security)
	[ -n "$main" ] ||
		die "apt knows no Debian mirror: add one and run apt-get update"
	echo "$deb $main ${suite%-backports} main"
	if [[ $suite = *-backports ]]; then
		echo "$deb $main $suite main"
	elif [ -n "$security" ] && [ "$suite" != bullseye ]; then
		# Debian 11's is retired, and lists packages that are gone.
		echo "$deb $security $suite-security main"
	fi
}

# apt_in SUITE get|cache ARGUMENTS...
apt_in()
{
	local state=$cache/apt/$1 program=apt-$2

	shift 2
	"$program" -q -o Dir::State="$state" -o Dir::Cache="$state" \
		-o Dir::State::status=/dev/null \
		-o Dir::Cache::pkgcache=pkgcache.bin \
		-o Dir::Etc::SourceList="$state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null \
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true \
		-o Acquire::Retries=3 -o Acquire::Languages=none "$@"
}

apt_fetch_lists()
{
	local state=$cache/apt/$1

	mkdir -p "$state/lists/partial" "$state/archives/partial"
	apt_sources "$1" >"$state/sources.list"
	# The host's hooks would refresh the host's own caches.
	echo '#clear APT::Update;' >"$state/apt.conf"
	apt_in "$1" get -q -c "$state/apt.conf" --error-on=any update
}

# apt_update SUITE: mirrors drop superseded packages, so lists last a day.
apt_update()
{
	once "$cache/apt/$1/.updated-$(date +%F)" apt_fetch_lists "$1"
}

# depends SUITE PACKAGE: the names of what PACKAGE depends on directly.
depends()
{
	apt_in "$1" cache depends --important "$2" |
		sed -n 's/^ *|\?Depends: \([^<]\)/\1/p'
}

# untar_deb FILE DIRECTORY [TAR-ARGUMENTS...]
untar_deb()
{
	local file=$1 directory=$2

	shift 2
	# Older packages say /lib where newer ones say /usr/lib.
	mkdir -p "$directory/usr/lib"
	[ -e "$directory/lib" ] || ln -sfn usr/lib "$directory/lib"
	dpkg-deb --fsys-tarfile "$file" |
		tar -x -C "$directory" --keep-directory-symlink \
			--no-same-owner "$@"
}

# unpack SUITE PACKAGE DIRECTORY [TAR-ARGUMENTS...]
unpack()
(
	suite=$1 package=$2
	shift 2
	download=$(mktemp -d "$cache/download.XXXXXX")
	trap 'rm -rf "$download"' EXIT
	cd "$download" || exit
	echo "fetching $package" >&2
	apt_in "$suite" get -q download "$package"
	untar_deb ./*.deb "$@"
)

# unpack_closure SUITE DIRECTORY PACKAGES...: with all that they depend on.
unpack_closure()
{
	local suite=$1 directory=$2 file

	shift 2
	mkdir -p "$directory/archives/partial"
	apt_in "$suite" get -q -o Dir::Cache::archives="$directory/archives" \
		install -y --download-only --no-install-recommends "$@"
	for file in "$directory"/archives/*.deb; do
		untar_deb "$file" "$directory"
	done
	rm -r "$directory/archives"
}
