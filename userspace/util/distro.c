// SPDX-License-Identifier: GPL-2.0-only

#include <fnmatch.h>

#include "util/distro.h"

#define MAX_OS_RELEASE_BYTES (1 << 20)

static const struct {
	const char *id;
	enum distro_family family;
} families[] = {
	{ "debian", DISTRO_DEBIAN }, { "ubuntu", DISTRO_UBUNTU },
	{ "fedora", DISTRO_FEDORA }, { "rhel", DISTRO_RHEL },
	{ "ol", DISTRO_RHEL },	     { "sles", DISTRO_SUSE },
	{ "suse", DISTRO_SUSE },     { "opensuse", DISTRO_SUSE },
};

/* What follows @assignment, such as "ID=", without its quotes. */
static char *os_release_value(const char *text, const char *assignment)
{
	for (; text && *text; text += *text == '\n') {
		if (starts_with(text, assignment)) {
			text += strlen(assignment);
			text += strspn(text, "\"'");
			return xstrndup(text, strcspn(text, "\"'\n"));
		}
		text = strchrnul(text, '\n');
	}
	return NULL;
}

/* ID_LIKE lists the closest relative first. */
static enum distro_family first_family(char *ids)
{
	const char *id;

	while ((id = strsep(&ids, " ")))
		for (size_t i = 0; i < ARRAY_SIZE(families); i++)
			if (!strcmp(id, families[i].id))
				return families[i].family;
	return DISTRO_UNKNOWN;
}

static char *read_os_release(void)
{
	char *text = file_read("/etc/os-release", MAX_OS_RELEASE_BYTES, NULL);

	if (text)
		return text;
	return file_read("/usr/lib/os-release", MAX_OS_RELEASE_BYTES, NULL);
}

struct distro distro_detect(void)
{
	__autofree char *text = read_os_release();
	__autofree char *id = os_release_value(text, "ID=");
	__autofree char *like = os_release_value(text, "ID_LIKE=");
	__autofree char *version = os_release_value(text, "VERSION_ID=");

	return (struct distro){
		.family = first_family(id) ?: first_family(like),
		.major_version = version ? strtoul(version, NULL, 10) : 0,
	};
}

static bool matches(const char *release, const char *pattern)
{
	return !fnmatch(pattern, release, 0);
}

/* A kernel that is planned for on a workstation may be of another family. */
static enum distro_family kernel_family(const char *release)
{
	if (matches(release, "*.el[0-9]*"))
		return DISTRO_RHEL;
	if (matches(release, "*.fc[0-9]*"))
		return DISTRO_FEDORA;
	if (ends_with(release, "-default"))
		return DISTRO_SUSE;
	return distro_detect().family;
}

/* The release is VERSION[+VARIANT]. Two variants show in VERSION instead. */
static char *red_hat_package(const char *release)
{
	const char *plus = strchrnul(release, '+'), *base = "kernel";

	if (matches(release, "*.el[0-9]*uek*"))
		base = "kernel-uek";
	else if (matches(release, "*.rt[0-9]*"))
		base = "kernel-rt";
	return xasprintf("%s%s%s-debuginfo-%.*s", base, *plus ? "-" : "",
			 plus + !!*plus, (int)(plus - release), release);
}

char *distro_kernel_debug_package(const char *release)
{
	const char *dash = strrchr(release, '-');

	switch (kernel_family(release)) {
	case DISTRO_DEBIAN:
		return xasprintf("linux-image-%s-dbg", release);
	case DISTRO_UBUNTU:
		return xasprintf("linux-image-%s-dbgsym", release);
	case DISTRO_FEDORA:
	case DISTRO_RHEL:
		return red_hat_package(release);
	case DISTRO_SUSE:
		/* VERSION-FLAVOUR. The package's version has one more number. */
		if (dash)
			return xasprintf("kernel%s-debuginfo for %.*s", dash,
					 (int)(dash - release), release);
		break;
	case DISTRO_UNKNOWN:
		break;
	}
	return xasprintf("the debug package of Linux %s", release);
}
