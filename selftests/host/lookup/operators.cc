// SPDX-License-Identifier: GPL-2.0-only
/* Names that look like patterns, and a function inside another. */

#include <cstdlib>

struct Row {
	int operator*();
	int operator*=(int factor);
	int operator[](int column);
};

int Row::operator*()
{
	return rand() + 1; /* @star */
}

int Row::operator*=(int factor)
{
	return rand() * factor; /* @star_is */
}

int Row::operator[](int column)
{
	return rand() % column; /* @index */
}

int with_lambda(int x)
{
	auto inner = [](int y) __attribute__((__noinline__))
	{
		return rand() - y; /* @lambda */
	};

	return inner(x) + rand(); /* @after_lambda */
}
