# Lets workers on other machines in. None of this traffic is encrypted: name an address on a private network.
services:
  postgres:
    ports: ["${REINFORCED_PRIVATE_ADDRESS:?name this machine's private address}:5432:5432"]
  redis:
    ports: ["${REINFORCED_PRIVATE_ADDRESS}:6379:6379"]
  seaweedfs:
    ports: ["${REINFORCED_PRIVATE_ADDRESS}:8333:8333"]
