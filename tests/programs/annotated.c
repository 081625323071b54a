/* A function with one load, a call and a cold part, for the code view. */
struct conn {
	long id, bytes;
};

long total;

__attribute__((noinline, cold)) void complain(void)
{
	total = -1;
}

__attribute__((noinline)) long tick(const struct conn *conn)
{
	long bytes = conn->bytes;
	if (bytes < 0)
		complain();
	total += bytes;
	return bytes;
}

int main(void)
{
	return (int)tick(&(struct conn){0});
}
