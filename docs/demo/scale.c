/** What train.py calls. */
int scale(int value, int rate)
{
    return value * rate;
}
