// SPDX-License-Identifier: GPL-2.0-only

#include <cstdio>
#include <cstdlib>

#define noinline __attribute__((__noinline__))

namespace shop
{

struct Cart {
	int sum = 0;

	noinline Cart();
	noinline int add(int price);
	noinline int add(const char *price);
	noinline int total();
	noinline int total() const;
	noinline bool operator<(const Cart &other) const;

	__attribute__((__always_inline__)) int show() const
	{
		return printf("%d\n", sum) + 1; /* @method_inlined */
	}
};

Cart::Cart()
{
	sum = rand(); /* @constructor */
}

int Cart::add(int price)
{
	return sum += price * rand(); /* @add_int */
}

int Cart::add(const char *price)
{
	return sum += atoi(price); /* @add_text */
}

int Cart::total()
{
	return ++sum + rand(); /* @total */
}

int Cart::total() const
{
	return sum - rand(); /* @total_const */
}

bool Cart::operator<(const Cart &other) const
{
	return sum + rand() < other.sum; /* @less */
}

noinline int parse(int x)
{
	return x + rand(); /* @shop_parse */
}

} // namespace shop

namespace
{

noinline int hidden(int x)
{
	return x - rand(); /* @hidden */
}

inline __attribute__((__always_inline__)) int hidden_inlined(int x)
{
	return x ^ rand(); /* @hidden_inlined */
}

} // namespace

template <typename T> noinline T twice(T x)
{
	return x + x + rand(); /* @twice */
}

noinline int parse(int x)
{
	return x * rand(); /* @parse */
}

extern "C" noinline int plain(int x)
{
	puts("plain"); /* @plain */
	return x + SALT;
}

int main(int argc, char **argv)
{
	shop::Cart cart;
	const shop::Cart other;

	cart.add(argc);
	cart.add(argv[0]);
	return cart.total() + other.total() + (cart < other) + cart.show() +
	       shop::parse(argc) + parse(argc) + hidden(argc) + plain(argc) +
	       hidden_inlined(argc) + twice(argc) + twice(argc * 0.5);
}
