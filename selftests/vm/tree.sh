# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # "kernel" sets want, dir and root
#
# The part of "kernel" that deals with a tree which the user has built, in place
# or with O=. It only reads the tree: even "make modules_install" may write there.

# What "init" and "run" need to start a command, and the module to be built.
guest_options=(X86_64 PCI BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT PROC_FS SYSFS
	       DEVTMPFS TMPFS CGROUPS UNIX98_PTYS SERIAL_8250_CONSOLE
	       VIRTIO_PCI VIRTIO_FS OVERLAY_FS MODULE_UNLOAD
	       KPROBES KALLSYMS TRACEPOINTS DEBUG_FS)

bzimage=arch/x86/boot/bzImage

tree_has()
{
	grep -q "^CONFIG_$1=[ym]" "$tree/.config"
}

need_built()
{
	local file

	for file; do
		[ -e "$tree/$file" ] ||
			die "$tree is not built: it has no $file; run make there"
	done
}

# The paths of the tree's modules. The form of modules.order has changed twice.
tree_modules()
{
	local path

	while read -r path; do
		path=${path%.*}.ko
		[ -e "$tree/$path" ] || path=${path#kernel/}
		echo "$path"
	done <"$tree/modules.order"
}

check_guest_options()
{
	local option ports lacking=()

	for option in "${guest_options[@]}"; do
		tree_has "$option" || lacking+=("CONFIG_$option")
	done
	ports=$(sed -n 's/^CONFIG_SERIAL_8250_NR_UARTS=//p' "$tree/.config")
	[ "${ports:-0}" -ge 4 ] || lacking+=(CONFIG_SERIAL_8250_NR_UARTS=4)
	[ ${#lacking[@]} = 0 ] ||
		die "$tree/.config lacks what a guest needs: ${lacking[*]}" \
		    "(selftests/vm/configs/base.config has all that the tests use)"
	! tree_has MODULE_SIG_FORCE ||
		die "$tree/.config has CONFIG_MODULE_SIG_FORCE, but a guest's" \
		    "modules are not signed"
}

check_tree()
{
	local modules

	[ -e "$tree/.config" ] ||
		die "$tree has no .config: name the directory in which the" \
		    "kernel was built, which is that of O= if you gave one"
	tree_has MODULES || die "$tree/.config lacks CONFIG_MODULES"
	[ "$want" = headers ] || check_guest_options
	need_built include/config/{auto.conf,kernel.release} Module.symvers
	[ ! "$tree/.config" -nt "$tree/include/config/auto.conf" ] ||
		die "$tree/.config has changed since the build; run make there"
	[ "$want" = all ] || return 0
	need_built vmlinux System.map "$bzimage" modules.order
	mapfile -t modules < <(tree_modules)
	need_built "${modules[@]}"
}

# Kbuild saves each object's command. The compiler is the word before its first
# option, since ccache or the like may come first.
find_compiler()
{
	local saved=$tree/init/.main.o.cmd cc='' llvm

	[ ! -e "$saved" ] ||
		cc=$(sed -n '1{s/ -.*//; s/ *$//; s/.* //p}' "$saved")
	if [ -z "$cc" ]; then
		cc=gcc
		! tree_has CC_IS_CLANG || cc=clang
	fi
	command -v "$cc" >/dev/null ||
		die "$tree was built with $cc, which is not installed"
	make_args=("CC=$cc")

	tree_has LD_IS_LLD || return 0
	case $cc in
	*/clang)	llvm=${cc%clang} ;;
	*clang-*)	llvm=-${cc##*clang-} ;;
	*clang)		llvm=1 ;;
	*)		make_args+=(LD=ld.lld); return ;;
	esac
	make_args+=("LLVM=$llvm")
}

# describe_tree PATH: every spelling of a tree's path gives it the same name.
describe_tree()
{
	local digest

	[ -d "$1" ] || die "$1 is not a directory"
	tree=$(realpath -- "$1")
	[[ $tree != *[[:space:]:]* ]] ||
		die "kbuild cannot use a path with a space or a colon: $tree"
	check_tree
	find_compiler
	digest=$(sha256sum <<<"$tree")
	name=${tree##*/}
	name=${name//[^[:alnum:]._]/-}
	name=tree-$name-${digest:0:6}
}

# tree_digest FILES...: changes when make writes one of those that exist.
tree_digest()
{
	local digest

	digest=$(cd "$tree" && {
		echo "${make_args[*]}"
		stat -L -c '%n %s %y' "$@" 2>/dev/null || true
	} | sha256sum)
	echo "${digest:0:12}"
}

link_tree()
{
	rm -f "$dir"/.linked-* "$dir"/.copied-*
	ln -sfn "$tree" "$dir/build"
	echo "${make_args[*]}" >"$dir/make-args"
	cp "$tree/include/config/kernel.release" "$dir/release"
}

# As with packaged kernels, drivers get no debug files.
copy_module()
{
	local path=lib/modules/$release/kernel/$1

	mkdir -p "$root/${path%/*}"
	objcopy --strip-debug "$tree/$1" "$root/$path"
	[[ $1 = drivers/* || $1 = sound/* ]] ||
		install -D -m 644 "$tree/$1" "$root/usr/lib/debug/$path"
}

copy_tree()
{
	local debug=$root/usr/lib/debug index=$root/lib/modules/$release module

	rm -rf "$root" "$dir"/.copied-*
	mkdir -p "$debug/boot" "$debug/lib/modules/$release"
	ln -s usr/lib "$root/lib"
	mkdir -p "$index/kernel"
	for module in $(tree_modules); do
		copy_module "$module"
	done
	tree_modules | sed 's|^|kernel/|' >"$index/modules.order"
	cp "$tree"/modules.builtin* "$index"
	# Before 5.2 there was none, and depmod would warn.
	touch "$index/modules.builtin.modinfo"
	/sbin/depmod -b "$root" "$release"
	cp --reflink=auto "$tree/vmlinux" "$debug/boot/vmlinux-$release"
	ln "$debug/boot/vmlinux-$release" "$debug/lib/modules/$release/vmlinux"
	cp "$tree/System.map" "$debug/boot/System.map-$release"
	cp "$tree/$bzimage" "$dir/vmlinuz"
	cp "$tree/.config" "$dir/config"
}

prepare_tree()
{
	local modules=() digest

	[ ! -e "$tree/modules.order" ] || mapfile -t modules < <(tree_modules)
	digest=$(tree_digest .config vmlinux "$bzimage" "${modules[@]}")
	once "$dir/.linked-$digest" link_tree
	release=$(<"$dir/release")
	[ "$want" = headers ] || once "$dir/.copied-$digest" copy_tree
}
