// SPDX-License-Identifier: GPL-2.0-only
/* Runs the SQL on standard input in a database in memory. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int nr, char **values, char **names)
{
	for (int i = 0; i < nr; i++)
		printf("%s%c", values[i] ?: "", i + 1 < nr ? '|' : '\n');
	return 0;
}

int main(void)
{
	char *text = NULL;
	size_t size = 0;
	sqlite3 *db;

	if (getdelim(&text, &size, '\0', stdin) < 0)
		err(EXIT_FAILURE, "standard input");
	if (sqlite3_open(":memory:", &db) ||
	    sqlite3_exec(db, text, print_row, NULL, NULL))
		errx(EXIT_FAILURE, "%s", sqlite3_errmsg(db));
	return sqlite3_close(db);
}
