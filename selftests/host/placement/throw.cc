// SPDX-License-Identifier: GPL-2.0-only
extern "C" {
unsigned int work1(int, int), work2(int, int), work3(int, int);
unsigned int work4(int, int), work5(int, int);
void drive(void);
}

namespace shop {

struct Guard {
	~Guard() { work1(0, 0); }
};

__attribute__((noinline)) void refuse(int i)
{
	if (i)
		throw i;
}

__attribute__((noinline)) void pass(int i)
{
	Guard guard;

	refuse(i); /* @pass_call */
	work2(2, __LINE__);
}

__attribute__((noinline)) int handle(int i)
{
	auto twice = [](int line) { return work3(1, line) * 2; };

	try {
		pass(i);
		i += twice(__LINE__); /* @handle_lambda */
	} catch (int) {
		work4(1, __LINE__); /* @handle_catch */
	}
	return i + work5(1, __LINE__); /* @handle_end */
}

}

void drive(void)
{
	for (volatile int i = 0; i < 2; i = i + 1)
		shop::handle(i);
}
