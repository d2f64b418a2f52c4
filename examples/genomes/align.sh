#!/bin/sh
exec python3 -c "
import random, time
random.seed('$1')
reads = b'ACGT' * (random.randint(110, 150) * 2**18)
time.sleep(random.uniform(18, 28))"
