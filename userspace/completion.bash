# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Completion for linetimes. Commands and options are read from its --help, and
# formats and functions from "linetimes complete", so nothing here goes stale.

# Offers the lines of standard input that start with the current word. Unlike
# compgen -W it expands nothing, and a symbol's name can be anything.
_linetimes_offer()
{
	local word

	while IFS= read -r word; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# The name that --help gives to the value of option $1, if it must have one.
_linetimes_value_name()
{
	local pattern='^ +((-.), )?(--[a-z-]+) ([^ ]+)' line

	while IFS= read -r line; do
		[[ $line =~ $pattern ]] || continue
		[[ $1 != "${BASH_REMATCH[2]}" && $1 != "${BASH_REMATCH[3]}" ]] ||
			echo "${BASH_REMATCH[4]}"
	done <<<"$help"
}

_linetimes_targets()
{
	local i files=()

	for ((i = 2; i < cword - 1; i++)); do
		[[ ${words[i]} != @(-k|--debug-file) ]] ||
			files+=(-k "${words[i + 1]/#\~\//$HOME/}")
	done
	if [[ $cur = */* && $cur != *:* ]]; then
		compopt -o nospace
		_filedir
	elif [[ $cur ]]; then
		cur=${cur/#\~\//$HOME/}
		_linetimes_offer < <("$tool" complete "${files[@]}" targets \
			"$cur" 2>/dev/null)
		# A name is still to follow "syscall:" or a module.
		[[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace
		__ltrim_colon_completions "$cur"
		for i in "${!COMPREPLY[@]}"; do
			printf -v "COMPREPLY[i]" %q "${COMPREPLY[i]}"
		done
	fi
}

_linetimes_cgroups()
{
	compopt -o nospace
	_linetimes_offer < <(cd /sys/fs/cgroup 2>/dev/null &&
		compgen -d -S / -- "$cur")
}

_linetimes_value()
{
	case $1 in
	--format) # Not every command has them all.
		_linetimes_offer < <("$tool" complete formats |
			grep -Fxf <(tr -cs '[:lower:]' '\n' <<<"$help")) ;;
	*)	case $2 in
		TARGET*) _linetimes_targets ;;
		FILE* | OUT*) _filedir ;;
		DIR*) _filedir -d ;;
		PID*) _pids ;;
		NAME*) _pnames ;;
		CGROUP*) _linetimes_cgroups ;;
		*'|'*) _linetimes_offer < <(tr '|' '\n' <<<"$2" |
			grep -x '[[:lower:]]*') ;;
		esac ;;
	esac
}

_linetimes()
{
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split help value i
	local tool=${1/#\~\//$HOME/}

	_init_completion -s -n : || return
	if ((cword == 1)); then
		_linetimes_offer < <("$tool" --help |
			sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
			printf '%s\n' --help --version)
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} = -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	help=$("$tool" "${words[1]}" --help 2>/dev/null) || return
	value=$(_linetimes_value_name "$prev")
	if [[ $value || $split = true ]]; then
		_linetimes_value "$prev" "$value"
	elif [[ $cur = -* || ${help%%$'\n'*} = *'| -- COMMAND'* ]]; then
		# A command that takes only options and -- has no other words.
		_linetimes_offer < <(sed -En \
			's/^  (-.,|   ) (--[a-z-]+).*/\2/p' <<<"$help")
	elif [[ ${help%%$'\n'*} = *TARGET* ]]; then
		_linetimes_targets
	else
		_filedir
	fi
}

complete -F _linetimes linetimes
