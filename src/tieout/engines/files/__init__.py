"""What a folder and S3 share: formats, manifests, staging and publishing."""
