"""Database tables and queries. The only package that imports SQLAlchemy."""
