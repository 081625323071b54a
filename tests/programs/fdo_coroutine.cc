/* clang inlines the wrapper of each await at a call that has no pseudo-probe. */
#include <coroutine>

volatile long sink;

struct Pause : std::suspend_always {
	static void await_suspend(std::coroutine_handle<> /*unused*/) noexcept
	{
		sink = 1;
	}
};

struct Task {
	struct promise_type {
		Task get_return_object()
		{
			return {std::coroutine_handle<promise_type>::from_promise(*this)};
		}
		static std::suspend_never initial_suspend()
		{
			return {};
		}
		static std::suspend_never final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<> handle;
};

__attribute__((noinline)) Task forever()
{
	for (;;)
		co_await Pause{};
}

int main()
{
	forever().handle.resume();
}
