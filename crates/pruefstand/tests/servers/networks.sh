# Run under `unshare -Urnpf --mount-proc`: a second network behind a veth pair, with a proxy in it,
# and the server in the first. Arguments: Python, the folder of the fixtures, the command to run.
# The command finds the server's port in $PORT. All of it ends with this shell.
set -e
python=$1 code=$2
shift 2
attach() {
  echo "ip link set lo up; ip address del 127.0.0.1/8 dev lo; ip address add 127.0.0.1/32 dev lo
    echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
    ip address add $2/24 dev $1 scope link; ip link set $1 up"
}
mkfifo ready wired port
unshare -n sh -ec "echo > ready; read _ < wired; $(attach far 127.1.0.2); exec $python $code/proxy.py 127.1.0.2" 2>/dev/null &
read _ < ready
ip link add near type veth peer name far netns $!
sh -ec "$(attach near 127.1.0.1)"
echo > wired
sleep 600 | "$python" "$code/hosted.py" . 127.1.0.1 > port 2>/dev/null &
read PORT < port
until "$python" -c 'import socket; socket.create_connection(("127.1.0.2", 1080))' 2>/dev/null; do sleep 0.1; done
export PORT
rm ready wired port
sh -c "$*"
