#!/busybox sh
# The initramfs: mounts the disk, and copies this node's files onto it.
set -e
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod "$module"; done
until [ -b /dev/vda ]; do /busybox sleep 1; done
/busybox mount -t ext4 /dev/vda /disk
/busybox cp -r /node /disk/
exec /busybox switch_root /disk /bin/dash /node/init.sh
