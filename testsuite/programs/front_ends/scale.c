int plain_scale(int value)
{
    return 2 * value; // stop: in C
}
