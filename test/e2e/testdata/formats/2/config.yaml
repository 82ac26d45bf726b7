url: http://127.0.0.1:40801
token: cdr_kqdszyj3bsuirrzjlh3sffgein
project: lab
