/* Counters in standard atomics, for recordings that the tests make up. Nothing here runs. */
#include <atomic>

struct Queue {
	std::atomic<long> head{0}, tail{0};
};

extern "C" void push(Queue *queue)
{
	queue->head++;
}

extern "C" void pop(Queue *queue)
{
	queue->tail++;
}

int main()
{
}
