// SPDX-License-Identifier: GPL-2.0-only
/* As cases.c, for what only C++ has. */
#define keep __attribute__((__noinline__))

extern "C" long work(long n);

struct Left {
	int left = 1, both = 2, shadowed = 3;
};

struct Right {
	int right = 4, both = 5;
};

struct Shared {
	int shared = 6;
};

struct Shape : Left, Right, virtual Shared {
	static int count;
	int shadowed = 7;
	long &total;

	Shape(long &sum) : total(sum) {}
	keep int grow(int by, const Right &other);
};

struct Owner {
	long handle;

	~Owner() { work(handle); }
};

int Shape::grow(int by, const Right &other)
{
	return work(left + by + other.right) + 1;
}

keep Owner make(int seed)
{
	return Owner{ work(seed) };
}

template <typename T> keep T twice(T n)
{
	return work(n) * 2;
}

extern "C" void drive()
{
	long sum = 8;
	Shape shape(sum);

	work(shape.grow(9, shape));
	make(10);
	work(twice<short>(-11) + twice<long>(12));
}
