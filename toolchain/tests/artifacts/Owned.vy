owner: public(immutable(address))


@deploy
def __init__():
    owner = msg.sender
