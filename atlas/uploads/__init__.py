"""Uploads: a sheet and its images, sent at once or in parts.

`parcel.open_parcel` reads what was sent, as `incoming.incoming` files. `checking.check_parcel` is the dry
run. `receiving.start_upload` and `add_files` store the files, and `loading.submit_upload` gives the batch.
"""
