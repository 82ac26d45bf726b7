url: http://127.0.0.1:43271
token: cdr_yyfpkrx5viotkfc2poxnmfydta
project: lab
