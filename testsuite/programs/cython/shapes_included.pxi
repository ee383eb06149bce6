def included(then):
    then()  # frame: included
