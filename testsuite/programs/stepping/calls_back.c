int add_one_to(int (*callback)(int))
{
    return callback(4) + 1;
}
